"""What studies show to people: figures, findings and the doctor's checks."""
