"""What a statement implies about the data: the fields it needs, and the type of each use."""
