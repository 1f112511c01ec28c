"""The Discord side of Parlour."""
