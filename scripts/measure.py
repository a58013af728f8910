"""Makes one measurement, download or build."""

import sys

from perfatlas.workflow.running.job import main

sys.exit(main(argument=sys.argv[1]))
