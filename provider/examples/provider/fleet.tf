provider "ingle" {
  endpoints = [
    "https://ingle-1.example.com:7070",
    "https://ingle-2.example.com:7070",
  ]
}
