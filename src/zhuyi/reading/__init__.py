"""Users' lines and tables, however they were saved."""
