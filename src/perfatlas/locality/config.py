"""The locality study's settings."""

from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag, field_validator

from perfatlas.core.settings import ExistingPath, Settings, StudySettings, swept
from perfatlas.locality.engine.profile import check_line_size
from perfatlas.workloads.workload import Workload

MAX_BINS = 10_000
MAX_CLUSTERS = 200
MAX_BUDGET = 50


class Recording(Settings):
    path: ExistingPath
    """A file, or a folder of them."""
    name: str = ""
    """What tables and figures call the run. The default comes from the file."""
    program: str = ""
    """Runs that share this name are one program on several inputs."""
    size: float | None = Field(default=None, gt=0)
    """The problem size of this run of `program`."""
    weight: float = Field(default=1, gt=0)
    """How much this run counts in the suite's mean."""


class Prediction(Settings):
    program: str
    """A `program` that the suite has at two sizes or more."""
    size: float = Field(gt=0)
    """The size to predict it at."""


def _form(entry: Any) -> str:
    return "inline" if isinstance(entry, dict | Settings) else "path"


WorkloadEntry = Annotated[
    Annotated[ExistingPath, Tag("path")] | Annotated[Workload, Tag("inline")], Discriminator(_form)
]
RecordingEntry = Annotated[
    Annotated[ExistingPath, Tag("path")] | Annotated[Recording, Tag("inline")], Discriminator(_form)
]


class LocalityConfig(StudySettings):
    workloads: list[WorkloadEntry] = Field(default_factory=list)
    """Programs to trace: paths of workload tables, or workloads written in place."""
    traces: list[RecordingEntry] = Field(default_factory=list)
    """Trace files, or folders of them, in any format that `perfatlas reuse` reads."""
    profiles: list[RecordingEntry] = Field(default_factory=list)
    """Profiles made elsewhere: files, or folders such as a copy of `results/locality/measurements`."""
    atlas: bool = False
    """Whether the suite includes the shipped profiles of the paper's 30 runs."""
    paper_binaries: ExistingPath | None = None
    """A folder with your builds of the paper's programs. Their runs are then traced, and join the suite."""
    bundled: bool | None = None
    """Whether the suite includes the bundled programs. By default it does if it has nothing else."""
    paper_data: Literal["shipped", "measured"] = "shipped"
    """What the paper's figures are drawn from: the atlas, or the suite's runs that bear the paper's names."""

    tracer: Literal["valgrind", "pin", "pinatrace"] = swept("valgrind")
    """Our Valgrind tool, our pintool, or the Pin kit's own `pinatrace.so`."""
    pin_root: ExistingPath | None = None
    """The Pin kit. The default is `$PIN_ROOT`."""
    max_seconds: float = Field(4 * 3600, gt=0)
    """A traced run is stopped after this long, and its profile marked as cut. A workload may set its own."""
    max_accesses: int | None = swept(None, ge=1, lt=2**63)
    """A traced run is stopped after this many accesses, and its profile marked as cut."""

    line_size: int = swept(1)
    """The bytes per line at which reuse is counted, a power of two. 1 is the paper's raw addresses;
    miss-ratio curves then use 64. Only sizes other than 1 and 64 trace again."""
    bins: int = swept(99, ge=1, le=MAX_BINS)
    """The equal-width bins in the paper's vector, which has one more entry for first accesses."""
    clusters: int | None = swept(None, ge=1, le=MAX_CLUSTERS)
    """The number of clusters. By default ours is chosen from the data, and the paper's methods use 5."""
    representatives: int = swept(5, ge=1, le=MAX_BUDGET)
    """How many runs you can afford to simulate."""
    stability_repeats: int = swept(20, ge=1, le=1000)
    """How many other seeds, and how many resamples of the suite, each clustering is tried with."""
    predict: list[Prediction] = Field(default_factory=list)
    """Sizes to predict programs at. By default each is predicted one step beyond its largest size."""

    @field_validator("workloads", "traces", "profiles", "predict", mode="before")
    @classmethod
    def _one_entry_is_a_list(cls, value: Any) -> Any:
        return [] if value is None else value if isinstance(value, list | tuple) else [value]

    @field_validator("line_size")
    @classmethod
    def _is_a_line_size(cls, value: int) -> int:
        check_line_size(value)
        return value

    @property
    def uses_bundled(self) -> bool:
        others = self.workloads or self.traces or self.profiles or self.atlas or self.paper_binaries
        return not others if self.bundled is None else self.bundled
