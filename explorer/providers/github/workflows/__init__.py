"""The dialect of GitHub Actions: the files in .github/workflows."""
