"""Whether a trained machine can be trusted, judged against rows of data."""
