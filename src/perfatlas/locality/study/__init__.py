"""What the workflow calls of the locality study: its config, plan, jobs, analysis and report section."""
