"""Who is calling: sessions, subagents and teammates."""
