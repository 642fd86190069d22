"""From events to numbers: the features that roles imply, and what each means in words."""
