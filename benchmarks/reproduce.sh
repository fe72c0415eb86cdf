#!/usr/bin/env bash
# Recompute the committed results. It needs madison, junkyard and pad-s from `armorbench data fetch`.
set -euo pipefail
cd "$(dirname "$0")/results"

run() { armorbench run --out "$@"; }

run main --suite main
run table-1 --suite table-1
run best-cases --suite best-cases
run stress --suite stress
run table-4 --suite table-4
armorbench manifold --out manifold --site madison --budget standard
run main-seed-1 --suite main --seed 1
run table-1-small --suite table-1 --patch-area 0.12
run table-4-small --suite table-4 --patch-area 0.12
armorbench manifold --out manifold-small --site madison --budget standard --patch-area 0.12
run yolov3-r18-all-frames --site madison --defense none --attack clean --test-frames 465
run yolo11n-all-frames --site madison --defense none --attack clean --test-frames 465 --detector yolo11n

run table-2 --suite table-2 --budget quick
run table-3 --suite table-3 --budget quick
run crops --suite ../crops.toml
run table-2-small --suite table-2 --budget quick --patch-area 0.12
run table-3-small --suite table-3 --budget quick --patch-area 0.12
run stress-small --suite stress --budget quick --patch-area 0.12 --defense armor --no-baseline
run main-seed-2 --suite main --seed 2
run labels --suite labels --budget quick
run patch-area --suite patch-area --budget quick
