"""What `make demo` runs: the lecture notes' figure, a saliency video and a comparison."""

import dueling

COMMANDS = [
    "figure enduro-dueling --method jacobian,objects --out demo/figure.png",
    "saliency enduro-dueling enduro-dqn --start 150 --steps 300 --out demo/enduro.mp4",
    "compare enduro-dueling enduro-ddqn enduro-dqn pong-dueling pong-dqn --out demo/comparison",
]

if __name__ == "__main__":
    for command in COMMANDS:
        print(f"\ndueling {command}", flush=True)
        dueling.main(command.split())
