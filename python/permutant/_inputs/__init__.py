"""What users pass in, checked and put in one form."""
