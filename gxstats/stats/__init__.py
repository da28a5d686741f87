"""General statistics that know nothing of genes or diagnostic tests."""
