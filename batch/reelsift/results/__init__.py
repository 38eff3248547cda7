"""Reading a results folder: its tables, its events, SQL, and proof that nothing has changed."""
