"""The immutable, typed plan that every language compiles to and the one engine runs."""
