"""Files of rows and columns, and the choice of the columns to translate."""
