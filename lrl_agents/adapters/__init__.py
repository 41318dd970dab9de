"""Stand-ins for OpenSpiel's solvers, bots and agents. They convert, and never learn."""
