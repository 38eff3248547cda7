"""From a file to its frames: recognise, index, shard, read, and join the shards again."""
