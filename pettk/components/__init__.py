"""The installed components: finding them, naming them, and calling them safely."""
