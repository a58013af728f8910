"""What the workflow calls of the power study: its config, plan, jobs, analysis and report section."""
