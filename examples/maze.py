"""A slippery maze, learnt by trial and error: the policy, its values, and the learning curve."""

import matplotlib.pyplot as plt

from clearlearn import plot, rl

maze = rl.Maze("""\
slip: 0.1
S...#....
.##.#.##.
.#....X#.
.#X##....
......##G
""")
solution = maze.solve()
print(solution)
learner = rl.QLearning(discount=1, random_state=0).fit(maze.to_mdp(), steps=30_000)

_, (values, curve) = plt.subplots(1, 2, figsize=(12, 4), layout="constrained")
plot.maze_values(solution, ax=values)
plot.learning_curve(learner, ax=curve)
plt.savefig("maze.png")
