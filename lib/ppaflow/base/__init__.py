"""What any program needs: errors, time, text, names, settings and logs."""
