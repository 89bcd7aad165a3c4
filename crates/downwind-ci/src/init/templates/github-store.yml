          @% if store %@
          DOWNWIND_STORE: @{ store|github_literal }@
          @% for credential in credentials %@
          @{ credential.name }@: ${{ secrets.@{ credential.name }@@{ "" if credential.is_secret else " || vars." ~ credential.name }@ }}
          @% endfor %@
          @% else %@
          DOWNWIND_STORE: ${{ runner.temp }}/downwind/store.sqlite
          @% endif %@
