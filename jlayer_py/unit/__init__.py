"""What a user declares: decorators, field types and the checked description of a class."""
