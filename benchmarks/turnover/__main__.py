import click

from benchmarks.turnover import real, simulated

main = click.Group(
    help="Accuracy and cost of align and train. Each command prints one table of the docs.",
    commands=[
        simulated.recovery,
        simulated.speed,
        simulated.designs,
        real.enhancers,
        real.footprints,
        real.yeast,
    ],
)

if __name__ == "__main__":
    main()
