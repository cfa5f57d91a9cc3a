"""Who defines, calls, specialises, registers and binds what."""
