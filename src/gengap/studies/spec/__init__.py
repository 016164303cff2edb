"""What a study is: its file, the code and data that it names, and the runs that follow from them."""
