"""Public data sets, in their publishers' formats."""
