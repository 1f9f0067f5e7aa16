"""Files that hold documents of other formats: notebooks and e-mail."""
