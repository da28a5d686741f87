"""The locked model: file format, scorers, sample validity and signatures."""
