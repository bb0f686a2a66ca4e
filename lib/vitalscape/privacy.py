"""The size below which a group of patients could be recognised."""

SMALLEST_GROUP = 11
