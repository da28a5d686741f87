"""The development and validation workflows, their plans, reports and dossiers."""
