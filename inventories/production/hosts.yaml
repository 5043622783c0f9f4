# Slurm knows n001.example.com as n001: the short name is tried after the full one.
all:
  children:
    controllers:
      hosts:
        # The primary comes first. The other is used when it doesn't answer.
        head1.example.com:
        head2.example.com:
    compute:
      children:
        cpu:
          hosts:
            n[001:200].example.com:
        gpu:
          hosts:
            g[01:16].example.com:
    workstations:
      hosts:
        desk[01:40].example.com:
