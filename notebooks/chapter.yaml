# The chapter's own experiment: hsddp sweep 04_one_step --grid chapter.yaml --out output/chapter
cases: [1000, 10000, 100000, 1000000]
steps: [1, 2, 3]
