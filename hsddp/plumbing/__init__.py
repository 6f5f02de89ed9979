"""What any program needs: reading values, writing files, compiling, and progress bars."""
