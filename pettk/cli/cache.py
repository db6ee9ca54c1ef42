"""Show or empty the cache of releases and predictions."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("info", "clear"), default="info", help="(default: info)")


def run(arguments: argparse.Namespace) -> int:
    from pettk.run.cache.store import cache_folder, cache_limit, cache_size, clear_cache

    if arguments.action == "clear":
        print(f"Removed {clear_cache() / 1e6:,.1f} MB from {cache_folder()}")
    else:
        print(f"{cache_folder()} holds {cache_size() / 1e6:,.1f} MB of at most {cache_limit() / 1e6:,.0f} MB")
    return 0
