"""Any other language: commands that are judged by a JUnit report or by their exit status."""
