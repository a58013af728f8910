"""What the workflow calls of the solver study: its config, plan, jobs, analysis and report section."""
