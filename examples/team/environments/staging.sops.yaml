database:
    password: ENC[AES256_GCM,data:ozUpEuzT+WXc27XtRLRRwnED3+lvhtdm,iv:O8LrJAysfr6z1AAZGWmg3H+wdyERYNz/aUEfP+zewLU=,tag:GPX91DKZkN/SheIt4Tyerg==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBYTDdHZ3JXeEtuTS8ycVNn
            UnYrSTdobFRRVjg3OEU4dFY2S05sWkJjSG5vCnJNbnl6eDFoYUwwcVprNVBDcVAw
            QlBjd2UyR0srZEI5STh2dHMxdDduMW8KLS0tIGo3TTM2VkM5b0RDRDc1MzYvcncx
            cW8vN0xreDhZMklFMHdEdlBrNWFBakEKZd0kREmONKPRcdcDIql6hASL+zPqw5XU
            FG/SFbcR5KtvUN+rMmYk/KCDOnhJ7ZWRcOjDEDWJooiE8ABR/7FC4A==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1n5vqnyt7kvgfjwzpn5fwjwp3h0t97hcfwyu0weml0urtzfyy6pgq3z98rt
    lastmodified: "2026-12-30T06:54:42Z"
    mac: ENC[AES256_GCM,data:HkNJKxclp8o97fTDuCthZwg8LTEwEz58klyIvmnTeuvvne03WxDzAu/Nu10VODGNwAQcPbJd4zuqhbbs4ZceZ3DCuinzIFh1fFBNbJKgrLG9pIqR7c2EMO25CJ0QbfSzawuMl/iDUBQHMhYWN5mDMYzxShO+qJWmzG0/Z3RatBM=,iv:nIA5/bG/f2dmaapYSvcebfmwCYXY2bwUrVQeqYIYwic=,tag:rOw90fIg3k+QrJ3U0PAeig==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.3
