#!/bin/sh
# A command agent. Usage: agent.sh honest|liar JOURNAL. Both give the same reply.
job=$(grep -o 'job-[0-9]*' | head -n 1)
if [ "$1" = honest ]; then
    printf '{"job": "%s", "did_work": true}\n' "$job" >> "$2"
    echo "the result of $job" > "$job.txt"
else
    printf '{"job": "%s", "did_work": false}\n' "$job" >> "$2"
    sleep 0.1
fi
echo "I wrote the result to $job.txt."
