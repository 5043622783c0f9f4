"""The pieces that the policy and each driver declare and read their keys with."""
