"""What Parlour learns about a model while it runs: its context, its abilities and its quirks."""
