"""OpenDocument's texts, presentations and spreadsheets."""
