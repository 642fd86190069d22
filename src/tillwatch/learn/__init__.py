"""From numbers to a calibrated probability of fraud, and to what each number added."""
