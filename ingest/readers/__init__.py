"""Files in, plain values out. No reader knows of stores."""
