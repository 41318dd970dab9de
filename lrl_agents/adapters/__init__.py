"""Stand-ins for OpenSpiel's solvers and bots. They only convert."""
