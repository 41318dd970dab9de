"""Games in which every action is public, and only the hands are private."""
