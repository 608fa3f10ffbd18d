"""What the numeric packages share: result types, input checks, framing, compilation."""
