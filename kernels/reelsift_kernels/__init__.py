"""Arrays in, arrays out, no I/O. Every function runs on NumPy and on CuPy arrays."""
