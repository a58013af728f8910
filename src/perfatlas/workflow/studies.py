"""The studies, and the modules through which the workflow reaches each."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # every job imports this module, and few need pydantic
    from perfatlas.core.study.settings import StudySettings


@dataclass(frozen=True)
class Study:
    title: str
    question: str
    """What the report's answer is an answer to."""
    paper: str
    extensions: Mapping[str, str] = field(default_factory=dict)
    """The folder of each C extension's sources, by the module's name."""


STUDIES = {
    "locality": Study(
        "Memory locality",
        "Which programs should I keep?",
        "Tsuchikawa, Endo, Oyama, Nomura, Kondo and Matsuoka: "
        "メモリアクセスデータを用いた機械学習によるアプリケーションの類型化",
        {"_native": "locality/engine/native"},
    ),
    "solver": Study(
        "Sparse solver",
        "Which solver should I use, and what does it save?",
        "Yamada, Katagiri, Nagai and Ogino: ディープラーニングを用いた数値計算ライブラリの最適実装選択の検討",
        {"_native": "solver/krylov/native", "_numbers": "solver/matrices/native"},
    ),
    "power": Study(
        "Board power",
        "How far can I trust the power model?",
        "Paniego, Libutti, Pi Puig, Chichizola, De Giusti, Naiouf and De Giusti: "
        "Modelado de potencia en placas SBC: integración de diferentes generaciones Raspberry Pi",
    ),
}


def part(study: str, module: str, name: str) -> Any:
    """`perfatlas.STUDY.study.MODULE.NAME`, imported only now: most steps need one part of one study."""
    return getattr(import_module(f"perfatlas.{study}.study.{module}"), name)


def settings_model(study: str) -> "type[StudySettings]":
    return part(study, "config", f"{study.title()}Config")
