"""One module per statistical family: data in, a result out."""
