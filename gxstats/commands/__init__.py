"""Files in, workflow, files out; and the verification of a dossier."""
