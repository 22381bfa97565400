database:
    password: ENC[AES256_GCM,data:qqNNXPY+vdgu7BDVCQLhL5XGwbL/,iv:bE/l9GDc5xKQBoVK2NEU8k1EidZjhqeW0x/pPZBEeeY=,tag:9cKR6TXLmrEGdLM0lFgf4A==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBLWXRiKzZMNVBwaS95d1U4
            VzJnK3FKZGFha3lWVGlLbWtMMzkvVmhlWnk0Cjd4dko0WFdWSSs1cUNxQ3VpTVVh
            WUpPandHeVdDNGMrRjgzaHl6MEtyOEEKLS0tIFMrSnhPNmZsYXVReVVHWm5xQyt3
            K2Z1a0JjQ3RCam1rbllnamNPcGtjT0UKbP2vlRAoGfKTvJ8qmTkU7bndEBlC4qcf
            K4GageWJIq1EGcNzCAUIhpuz0BqtvxbjxYJ7hofaaS+dvDzSgJ1cnQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1n5vqnyt7kvgfjwzpn5fwjwp3h0t97hcfwyu0weml0urtzfyy6pgq3z98rt
    lastmodified: "2026-12-30T06:54:42Z"
    mac: ENC[AES256_GCM,data:UR8U7KnfH6n0L90yUQkeB4wGHVxtv7JEvLNsT/aam0FdsS0a+M3cjmcVD77yofqcfKpWjC4S71JYXZkNSUSn+GVAsC0/hu2NrIBO3w6m/e9lHYYzitmfoydK/fHfAcRPhqtb6U7NdjaXerzXLEh++BLNxjgF4iNFA3y0+Szq8Lw=,iv:ibM6zYsDp8qGkxtkboykIjYoAfdRuZh0l3pbA4VUSsQ=,tag:d9SnJk5dz6gwyPcADkE6Og==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.3
