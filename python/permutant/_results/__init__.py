"""The objects that users get: views of estimates that can be shown, plotted and saved."""
