"""Signal processing that knows nothing of echoes: kernels, FIR filters, spectra and levels."""
