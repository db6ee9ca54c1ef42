"""What a run will do: its settings, its rounds and its plan."""
