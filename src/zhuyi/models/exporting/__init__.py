"""Writers of other toolkits' formats."""
